#include "python/convert.hpp"

namespace tdq::python {
namespace {

template <auto kConvert>
py::array to_nv12(const py::array& array, const Nv12Format& to, const py::object& out) {
  const View image = view_of(array);
  py::array result = result_array(out, numpy_dtype(DType::uint8),
                                  Shape{to.frame_bytes() / to.pitch(), to.pitch()});
  const Buffer bytes = writable_bytes_of(result);
  run([&] { return kConvert(image, to, bytes, default_executor()); });
  return result;
}

}  // namespace

void bind_image(py::module_& module) {
  py::class_<Nv12Format>(module, "Nv12Format")
      .def(py::init([](Index width, Index height, Index stride, Index rows, bool nv21) {
        const Nv12Format format = {width, height, stride, rows, nv21};
        raise_for(format.check());
        return format;
      }))
      .def_property_readonly("frame_bytes", &Nv12Format::frame_bytes);

  module.def("nv12_to_yuv444", [](const std::vector<py::array>& planes, const Nv12Format& from,
                                  bool planar, bool is_signed, const py::object& out) {
    const ConstBuffer first = bytes_of(planes.at(0));
    const ConstBuffer last = bytes_of(planes.back());
    raise_for(planes.size() == 1 ? from.check(first) : from.check(first, last));
    const Shape shape =
        planar ? Shape{3, from.height, from.width} : Shape{from.height, from.width, 3};
    py::array result =
        result_array(out, numpy_dtype(is_signed ? DType::int8 : DType::uint8), shape);
    const Buffer bytes = writable_bytes_of(result);
    run([&] {
      return planes.size() == 1 ? nv12_to_yuv444(first, from, {planar, is_signed}, bytes)
                                : nv12_to_yuv444(first, last, from, {planar, is_signed}, bytes);
    });
    return result;
  });

  module.def("yuv444_to_nv12", to_nv12<yuv444_to_nv12>);
  module.def("bgr_to_full_range_nv12", to_nv12<bgr_to_full_range_nv12>);
}

}  // namespace tdq::python
