// The build compiles this file once for each instruction set, with TDQ_KERNELS naming the table.
// All that it includes has internal linkage, so no code of one build can stand in for another's.
#include "core/kernels/chroma.hpp"
#include "core/kernels/errors.hpp"
#include "core/kernels/histogram.hpp"
#include "core/kernels/move.hpp"
#include "core/kernels/nibbles.hpp"
#include "core/kernels/quantize.hpp"
#include "core/kernels/range.hpp"
#include "core/kernels/requantize.hpp"
#include "core/kernels/widen.hpp"

namespace tdq::detail {

extern const Kernels TDQ_KERNELS;
const Kernels TDQ_KERNELS = {
    move,          fill,          widen,           summarize,        pick_extremes, bound,
    derive,        quantize,      quantize_halves, sanitize,         dequantize,    requantize,
    count_bins,    to_double,     add_errors,      add_float_errors, pack_nibbles,  unpack_nibbles,
    expand_chroma, reduce_chroma, flip_bytes,      weigh_colors,
};

}  // namespace tdq::detail
