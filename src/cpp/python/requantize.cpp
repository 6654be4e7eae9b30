#include <string>

#include "python/convert.hpp"

namespace tdq::python {

void bind_requantize(py::module_& module) {
  using Integers = py::array_t<std::int32_t, py::array::c_style>;

  module.def("split_factors", [](const py::array_t<double, py::array::c_style>& factors) {
    Integers multipliers(factors.size());
    Integers shifts(factors.size());
    for (py::ssize_t i = 0; i < factors.size(); ++i) {
      raise_for(
          split_factor(factors.data()[i], multipliers.mutable_data()[i], shifts.mutable_data()[i]));
    }
    return py::make_tuple(multipliers, shifts);
  });

  module.def("requantize", [](const py::array& array, const std::string& arithmetic,
                              const Integers& multipliers, const Integers& shifts,
                              std::optional<int> axis, std::int32_t zero_point, std::int32_t lowest,
                              std::int32_t highest, const py::dtype& dtype, const py::object& out) {
    if (multipliers.size() != shifts.size()) {
      throw py::value_error("there must be as many shifts as multipliers");
    }
    Requantization how = {{},   multipliers.data(), shifts.data(), multipliers.size(),
                          axis, zero_point,         lowest,        highest};
    raise_for(find_arithmetic(arithmetic.c_str(), how.arithmetic));
    const View accumulators = view_of(array);
    const DType element = dtype_from(dtype);
    py::array result = result_array(out, dtype, accumulators.shape);
    const Buffer bytes = writable_bytes_of(result);
    run([&] { return requantize(accumulators, how, element, bytes, executor()); });
    return result;
  });
}

}  // namespace tdq::python
