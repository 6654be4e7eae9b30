#include "tdq/scheme.hpp"

#include <cstring>

#include "core/checks.hpp"

namespace tdq {
namespace {

struct NamedRounding {
  const char* name;
  Rounding rounding;
};

constexpr NamedRounding kRoundings[] = {
    {"half_even", {Rule::half_even, false, false}}, {"half_away", {Rule::half_away, false, false}},
    {"half_up", {Rule::half_up, false, false}},     {"floor", {Rule::floor, false, false}},
    {"trunc", {Rule::trunc, false, false}},         {"onnx", {Rule::half_even, false, false}},
    {"torch", {Rule::half_even, true, false}},      {"tflite", {Rule::half_away, false, false}},
    {"sigmastar", {Rule::half_away, false, true}},  {"horizon", {Rule::half_even, false, true}},
};

}  // namespace

Status find_rounding(const char* name, Rounding& rounding) {
  for (const NamedRounding& known : kRoundings) {
    if (std::strcmp(known.name, name) == 0) {
      rounding = known.rounding;
      return {};
    }
  }
  return Status::error(Code::bad_argument,
                       "rounding is '%.40s', but must be a rule (half_even, half_away, half_up, "
                       "floor, trunc) or a preset (onnx, torch, tflite, sigmastar, horizon)",
                       name);
}

Status Scheme::check() const {
  if (bits < 2 || bits > 16) {
    return Status::error(Code::bad_argument, "bits is %d, but must be from 2 to 16", bits);
  }
  if (packed && bits != 4) {
    return Status::error(Code::bad_argument, "bits is %d, but packed values must have 4", bits);
  }
  if (group_size < 0 || group_size > kMaxBytes) {
    return Status::error(Code::bad_argument, "group_size is %lld, but must be from 1 to 2^56",
                         detail::printable(group_size));
  }
  if (group_size > 0 && !axis) {
    return Status::error(Code::bad_argument, "group_size needs the axis that groups run along");
  }
  return {};
}

Status Scheme::scale_shape(const Shape& tensor, Shape& scales) const {
  TDQ_TRY(check());
  TDQ_TRY(detail::check_shape(tensor));
  scales = {};
  if (!axis) return {};
  if (*axis < -tensor.rank() || *axis >= tensor.rank()) {
    return Status::error(Code::bad_argument, "axis is %d, but the shape %s has %d axes", *axis,
                         detail::ShapeText(tensor).text, tensor.rank());
  }
  const int kept = *axis < 0 ? *axis + tensor.rank() : *axis;
  if (group_size == 0) {
    scales.push_back(tensor[kept]);
  } else {
    scales = tensor;
    scales[kept] = detail::ceil_div(tensor[kept], group_size);
  }
  return {};
}

}  // namespace tdq
