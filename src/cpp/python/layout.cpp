#include <map>

#include "python/convert.hpp"

namespace tdq::python {
namespace {

template <class Element>
py::tuple measured(const py::handle& layout, const Extents& shape, const Element& element) {
  Extent extent;
  raise_for(measure(layout_or_default(layout), shape_from(shape), element, extent));
  return py::make_tuple(extent.is_array ? py::object(tuple_from(extent.shape)) : py::none(),
                        extent.bytes);
}

}  // namespace

void bind_layout(py::module_& module) {
  py::class_<Layout>(module, "Layout")
      .def(py::init([](const std::string& axes, const std::string& order,
                       const std::map<char, Index>& align, const Extents& row_bytes,
                       const Extents& strides, Index size, Index size_multiple, double fill) {
        Layout layout(axes.c_str(), order.c_str());
        for (const auto& [axis, multiple] : align) layout.align(axis, multiple);
        layout.row_bytes = shape_from(row_bytes);
        layout.strides = shape_from(strides);
        layout.size = size;
        layout.size_multiple = size_multiple;
        layout.fill = fill;
        raise_for(layout.check());
        return layout;
      }));

  module.def("measure", [](const py::handle& layout, const Extents& shape, const Scheme& scheme) {
    return measured(layout, shape, scheme);
  });
  module.def("measure", [](const py::handle& layout, const Extents& shape, const py::dtype& dtype) {
    return measured(layout, shape, dtype_from(dtype));
  });

  py::class_<Stored>(module, "Stored")
      .def(py::init([](const py::array& array) { return Stored(view_of(array)); }),
           py::keep_alive<1, 2>())
      .def(py::init([](const py::array& buffer, const py::handle& layout, const Extents& shape,
                       const py::dtype& dtype, bool packed) {
             const Stored stored(bytes_of(buffer), layout_or_default(layout), shape_from(shape),
                                 dtype_from(dtype), packed);
             raise_for(stored.check());
             return stored;
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>());

  module.def("offset_of", [](const py::handle& layout, const Extents& shape, const py::dtype& dtype,
                             const Extents& index) {
    Index offset = 0;
    raise_for(offset_of(layout_or_default(layout), shape_from(shape), dtype_from(dtype),
                        shape_from(index), offset));
    return offset;
  });

  module.def("pack", [](const py::array& array, const py::handle& given, const py::object& out) {
    const View tensor = view_of(array);
    const Layout& layout = layout_or_default(given);
    Extent extent;
    raise_for(measure(layout, tensor.shape, tensor.dtype, extent));
    py::array result = result_array(out, array.dtype(), extent);
    const Buffer bytes = writable_bytes_of(result);
    run([&] { return pack(tensor, layout, bytes, executor()); });
    return result;
  });

  module.def("unpack", [](const py::array& buffer, const py::handle& given, const Extents& extents,
                          const py::dtype& type) {
    const Layout& layout = layout_or_default(given);
    const Shape shape = shape_from(extents);
    const DType dtype = dtype_from(type);
    const ConstBuffer source = bytes_of(buffer);
    raise_for(Stored(source, layout, shape, dtype).check());
    py::array result = new_array(type, shape);
    const Buffer bytes = writable_bytes_of(result);
    run([&] { return unpack(source, layout, shape, dtype, bytes, executor()); });
    return result;
  });
}

}  // namespace tdq::python
