#pragma once

#include "tdq/executor.hpp"
#include "tdq/status.hpp"

namespace tdq {

// An NV12 frame: a plane of luma, then half as many rows of interleaved chroma pairs.
struct Nv12Format {
  Index width = 0;
  Index height = 0;
  Index stride = 0;   // bytes from one row to the next in both planes; 0 for the width
  Index rows = 0;     // rows of the luma plane, padding included; 0 for the height
  bool nv21 = false;  // V comes before U

  // Odd sides are refused. The sizes below need a format that passes.
  Status check() const;
  // The same, and that a frame or its two planes are large enough.
  Status check(ConstBuffer frame) const;
  Status check(ConstBuffer luma, ConstBuffer chroma) const;
  Index pitch() const { return stride != 0 ? stride : width; }
  Index luma_bytes() const { return pitch() * (rows != 0 ? rows : height); }
  Index frame_bytes() const { return luma_bytes() + pitch() * (height / 2); }
};

struct Yuv444Format {
  bool planar = false;     // (3, H, W) instead of (H, W, 3)
  bool is_signed = false;  // int8, with 128 subtracted
};

// Repeats each chroma sample over its 2x2 block.
Status nv12_to_yuv444(ConstBuffer luma, ConstBuffer chroma, const Nv12Format& from, Yuv444Format to,
                      Buffer out, Executor& executor = default_executor());
Status nv12_to_yuv444(ConstBuffer frame, const Nv12Format& from, Yuv444Format to, Buffer out,
                      Executor& executor = default_executor());

// Keeps the top-left chroma sample of each 2x2 block, and zeroes the padding. The image is
// (H, W, 3) with any strides, of uint8, or of int8 with 128 subtracted.
Status yuv444_to_nv12(const View& image, const Nv12Format& to, Buffer out,
                      Executor& executor = default_executor());

// The same from BGR, by BT.601 at full range with three decimals, truncated as Horizon's toolchain
// does.
Status bgr_to_full_range_nv12(const View& image, const Nv12Format& to, Buffer out,
                              Executor& executor = default_executor());

}  // namespace tdq
