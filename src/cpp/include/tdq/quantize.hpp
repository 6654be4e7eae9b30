#pragma once

#include "tdq/executor.hpp"
#include "tdq/layout.hpp"
#include "tdq/range.hpp"
#include "tdq/scheme.hpp"
#include "tdq/stored.hpp"

namespace tdq {

// `count` scales and zero points, dense in the shape that Scheme::scale_shape gives. Without zero
// points, all are the scheme's default_zero_point().
struct Scales {
  const float* scale = nullptr;
  const std::int32_t* zero_point = nullptr;
  Index count = 1;
};

// Room for the scales that a call derives. A symmetric scheme needs none for zero points.
struct ScalesOut {
  float* scale = nullptr;
  std::int32_t* zero_point = nullptr;
  Index count = 1;
};

// The buffer that quantizing a tensor of this shape fills.
Status measure(const Layout& layout, const Shape& shape, const Scheme& scheme, Extent& extent);

// Derives the scales from the tensor, then rounds, saturates and lays it out in `out`.
Status quantize(const View& tensor, const Scheme& scheme, const Layout& layout, Buffer out,
                ScalesOut derived, Executor& executor = default_executor());

// The same with given scales.
Status quantize(const View& tensor, const Scheme& scheme, const Layout& layout, Buffer out,
                Scales given, Executor& executor = default_executor());

// The scale and zero point of a whole tensor that was seen in chunks.
Status derive_scale(const Range& range, const Scheme& scheme, float& scale,
                    std::int32_t& zero_point);

// Writes (q - zero_point) * scale as dense float32, from 8-bit, 16-bit or int32 integers. The
// scheme says which scale belongs to which element.
Status dequantize(const Stored& integers, const Scheme& scheme, Scales scales, Buffer out,
                  Executor& executor = default_executor());

}  // namespace tdq
