#include "tdq/sigmastar.hpp"

#include "core/checks.hpp"

namespace tdq::sigmastar {

Status fill_input_data(const View& tensor, float scale, std::int64_t zero_point, Buffer out,
                       Index alignment, Executor& executor) {
  TDQ_TRY(detail::check_view(tensor));
  Scheme scheme;
  scheme.bits = 16;
  TDQ_TRY(find_rounding("sigmastar", scheme.rounding));
  if (zero_point < scheme.lowest() || zero_point > scheme.highest()) {
    return Status::error(Code::bad_argument, "the zero point is %lld, but must fit int16",
                         detail::printable(zero_point));
  }
  const auto narrowed = static_cast<std::int32_t>(zero_point);
  const View rows = tensor.shape.rank() > 0 ? tensor : View(tensor.data, tensor.dtype, {1});
  char axes[kMaxRank + 1] = "ABCDEFGHIJKLMNOP";
  axes[rows.shape.rank()] = '\0';
  return quantize(rows, scheme, Layout(axes).align(axes[rows.shape.rank() - 1], alignment), out,
                  Scales{&scale, &narrowed}, executor);
}

}  // namespace tdq::sigmastar
