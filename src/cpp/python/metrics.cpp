#include "python/scales.hpp"

namespace tdq::python {

void bind_metrics(py::module_& module) {
  py::class_<Error>(module, "Error")
      .def_readonly("count", &Error::count)
      .def_readonly("mismatches", &Error::mismatches)
      .def_readonly("nonfinite_mismatches", &Error::nonfinite_mismatches)
      .def_readonly("first_mismatch", &Error::first_mismatch)
      .def_readonly("max_error", &Error::max_error)
      .def_property_readonly("mean_error", &Error::mean_error)
      .def_property_readonly("rmse", &Error::rmse)
      .def_property_readonly("cosine", &Error::cosine)
      .def_property_readonly("sqnr", &Error::sqnr);

  module.def("measure_error", [](const Stored& golden, const Stored& actual, double absolute,
                                 double relative) {
    Error error;
    run([&] { return measure_error(golden, actual, {absolute, relative}, error, executor()); });
    return error;
  });

  module.def("measure_quantized_error", [](const Stored& golden, const Stored& actual,
                                           double absolute, double relative, const Scheme& scheme,
                                           const ScaleArray& scale,
                                           const std::optional<ZeroPointArray>& zero_point) {
    const Scales scales = scales_from(scale, zero_point);
    Error error;
    run([&] {
      return measure_error(golden, actual, scheme, scales, {absolute, relative}, error, executor());
    });
    return error;
  });
}

}  // namespace tdq::python
