// Runs one test of `tosavec generate --emit hex` on the rescale unit, and grades it:
//     vvp bench +test=FOLDER
// Anything but a pass ends with $fatal.
module bench;
    localparam DEPTH = 1 << 16, LONGEST = 1024;

    reg [31:0] values [0:DEPTH-1], multipliers [0:DEPTH-1];
    reg [7:0] shifts [0:DEPTH-1], lows [0:DEPTH-1], highs [0:DEPTH-1], zero_points [0:0];
    reg [8*LONGEST:1] folder, line, found, text, path;
    integer file, size, channels, wrong, i;

    reg clock = 0, double_round;
    reg [31:0] value, multiplier;
    reg [5:0] shift;
    wire signed [7:0] result;
    rescale unit (clock, value, multiplier, shift, double_round, zero_points[0], result);

    // The first word of a key's value, or "" if the test has no such key. It leaves `line` set.
    function [8*LONGEST:1] word(input [8*64:1] key);
        integer count;
        begin
            count = $rewind(file);
            found = "";
            while (found != key && !$feof(file)) begin
                text = "";
                if ($fgets(line, file)) count = $sscanf(line, "%s %s", found, text);
            end
            word = found == key ? text : "";
        end
    endfunction

    // How many elements a shape has.
    function integer elements(input [8*64:1] key);
        integer count, a, b, c, d, e, f;
        begin
            text = word(key);
            {a, b, c, d, e, f} = {6{32'd1}};
            count = $sscanf(line, "%s %d %d %d %d %d %d", found, a, b, c, d, e, f);
            elements = a * b * c * d * e * f;
        end
    endfunction

    task locate(input [8*64:1] key);
        $sformat(path, "%0s/%0s", folder, word(key));
    endtask

    initial begin
        if (!$value$plusargs("test=%s", folder)) $fatal(1, "give +test=FOLDER");
        $sformat(path, "%0s/plain.txt", folder);
        file = $fopen(path, "r");
        if (!file) $fatal(1, "cannot read %0s", path);
        size = elements("output0.shape");
        channels = elements("node0.multiplier.shape");
        if (word("op") != "RESCALE" || word("illegal") != "0" || word("sets") != "1"
            || word("nodes") != "1" || word("node0.input.type") != "int32"
            || word("output0.type") != "int8" || size > DEPTH)
            $fatal(1, "UNSUPPORTED %0s", word("name"));

        locate("node0.input.data");      $readmemh(path, values, 0, size - 1);
        locate("node0.multiplier.data"); $readmemh(path, multipliers, 0, channels - 1);
        locate("node0.shift.data");      $readmemh(path, shifts, 0, channels - 1);
        locate("node0.output_zp.data");  $readmemh(path, zero_points, 0, 0);
        locate("set0.output0.low");      $readmemh(path, lows, 0, size - 1);
        locate("set0.output0.high");     $readmemh(path, highs, 0, size - 1);
        double_round = word("node0.rounding_mode") == "DOUBLE_ROUND";

        wrong = 0;
        for (i = 0; i < size; i = i + 1) begin
            value = values[i];
            multiplier = multipliers[i % channels];
            shift = shifts[i % channels];
            #1 clock = 1;
            #1 clock = 0;
            // With !==, an unknown bit in the result or in a file that did not load is wrong too.
            if ((result >= $signed(lows[i]) && result <= $signed(highs[i])) !== 1'b1) begin
                if (wrong == 0)
                    $display("element %0d is %0d; allowed: %0d to %0d", i, result,
                             $signed(lows[i]), $signed(highs[i]));
                wrong = wrong + 1;
            end
        end
        if (wrong) $fatal(1, "FAIL %0s: %0d of %0d elements are wrong", word("name"), wrong, size);
        if (word("undecided") != "") $fatal(1, "UNDECIDED %0s", word("name"));
        $display("PASS %0s", word("name"));
        $finish;
    end
endmodule
