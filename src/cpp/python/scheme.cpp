#include "python/convert.hpp"

namespace tdq::python {

void bind_scheme(py::module_& module) {
  module.def("find_rounding", [](const std::string& name) {
    Rounding rounding;
    raise_for(find_rounding(name.c_str(), rounding));
    return py::make_tuple(static_cast<int>(rounding.rule), rounding.reciprocal,
                          rounding.zero_point_first);
  });

  py::class_<Scheme>(module, "Scheme")
      .def(py::init([](int bits, std::optional<int> axis, Index group_size, bool is_signed,
                       bool symmetric, bool power_of_two, bool packed, const std::string& rule,
                       bool reciprocal, bool zero_point_first, bool saturate) {
        Rounding named;
        raise_for(find_rounding(rule.c_str(), named));
        const Scheme scheme = {bits,
                               axis,
                               group_size,
                               is_signed,
                               symmetric,
                               power_of_two,
                               packed,
                               {named.rule, reciprocal, zero_point_first},
                               saturate ? NonFinite::saturate : NonFinite::raise};
        raise_for(scheme.check());
        return scheme;
      }))
      .def_property_readonly("dtype",
                             [](const Scheme& scheme) { return numpy_dtype(scheme.dtype()); })
      .def_property_readonly("default_zero_point", &Scheme::default_zero_point)
      .def("scale_shape", [](const Scheme& scheme, const Extents& shape) {
        Shape scales;
        raise_for(scheme.scale_shape(shape_from(shape), scales));
        return tuple_from(scales);
      });
}

}  // namespace tdq::python
