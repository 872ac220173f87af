/* The C model of a small integer accelerator. It knows nothing of tosavec. */
#ifndef NPU_H
#define NPU_H

#include <stdint.h>

typedef enum { NPU_OK = 0, NPU_ILLEGAL = 2, NPU_UNSUPPORTED = 3 } npu_status;

typedef struct {
    const char *type; /* "int8", "int16" or "int32" */
    int rank;
    const int64_t *shape;
    void *data;
} npu_tensor;

typedef struct {
    int length;
    const int64_t *at;
} npu_list;

/* Takes NPU_START_SECONDS, from the environment, as a simulator takes time to load. */
void npu_start(void);

npu_status npu_add(npu_tensor a, npu_tensor b, npu_tensor output);
npu_status npu_clamp(npu_tensor input, npu_tensor output, int64_t low, int64_t high);
npu_status npu_max_pool2d(npu_tensor input, npu_tensor output, npu_list kernel, npu_list stride,
                          npu_list pad);
npu_status npu_conv2d(npu_tensor input, npu_tensor weight, npu_tensor bias, npu_tensor input_zp,
                      npu_tensor weight_zp, npu_tensor output, npu_list pad, npu_list stride,
                      npu_list dilation, const char *acc_type);
npu_status npu_rescale(npu_tensor input, npu_tensor multiplier, npu_tensor shift,
                       npu_tensor input_zp, npu_tensor output_zp, npu_tensor output,
                       const char *rounding, int scale32, int per_channel, int input_unsigned,
                       int output_unsigned);

#endif
