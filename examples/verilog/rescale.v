// RESCALE from int32 to int8, one element a clock.
// Define PLANTED_BUG for double rounding that treats a negative value like a positive one.
module rescale (
    input                    clock,
    input  signed     [31:0] value,
    input  signed     [31:0] multiplier,
    input             [5:0]  shift,
    input                    double_round,
    input  signed     [7:0]  zero_point,
    output reg signed [7:0]  result
);
`ifdef PLANTED_BUG
    wire signed [63:0] nudge = 64'sd1 << 30;
`else
    wire signed [63:0] nudge = value < 0 ? -(64'sd1 << 30) : 64'sd1 << 30;
`endif
    wire signed [63:0] half = (64'sd1 << (shift - 1)) + (double_round && shift > 31 ? nudge : 64'sd0);
    wire signed [63:0] product = value * multiplier + half;
    wire signed [63:0] scaled = (product >>> shift) + zero_point;

    always @(posedge clock)
        result <= scaled > 127 ? 8'sd127 : scaled < -128 ? -8'sd128 : scaled[7:0];
endmodule
