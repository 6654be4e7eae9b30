#pragma once

#include "tdq/quantize.hpp"

namespace tdq {

// Two finite values match if they differ by at most absolute + relative * |golden|.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

// How a tensor differs from its golden. A float dtype's two extremes count as infinite. A pair with
// NaN or infinity matches only if both are the same, and is left out of the errors and energies.
struct Error {
  Index count = 0;
  Index mismatches = 0;
  Index nonfinite_mismatches = 0;  // those of the mismatches that have NaN or infinity
  Index first_mismatch = -1;       // in the dense logical order
  double max_error = 0;
  double error_sum = 0;
  double error_energy = 0;  // sums of squares
  double golden_energy = 0;
  double actual_energy = 0;

  double mean_error() const;
  double rmse() const;
  double cosine() const;
  double sqnr() const;  // in dB; infinite if there is no error
};

// Compares the stored numbers of two tensors of one shape, in any real dtypes, ignoring padding.
Status measure_error(const Stored& golden, const Stored& actual, Tolerance tolerance, Error& error,
                     Executor& executor = default_executor());

// The same for floats and quantized integers, on either side. The integers are dequantized.
Status measure_error(const Stored& golden, const Stored& actual, const Scheme& scheme,
                     Scales scales, Tolerance tolerance, Error& error,
                     Executor& executor = default_executor());

}  // namespace tdq
