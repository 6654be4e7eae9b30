#include "python/convert.hpp"

#include <cerrno>
#include <string>

#include "core/checks.hpp"

namespace tdq::python {
namespace {

std::string describe(const py::dtype& dtype, const py::handle& shape) {
  return py::str("{} {}").format(dtype, shape);
}

}  // namespace

void raise_for(const Status& status) {
  if (status.ok()) return;
  if (status.code() == Code::system) {
    const std::string path(status.path());
    errno = status.error_number();
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, path.c_str());
  } else {
    // A message that quotes the user's text may have been cut inside a character.
    const py::object message = py::bytes(status.message()).attr("decode")("utf-8", "replace");
    py::set_error(status.code() == Code::bad_dtype ? PyExc_TypeError : PyExc_ValueError, message);
  }
  throw py::error_already_set();
}

detail::PageLimiter& executor() {
  static auto* const limiter = new detail::PageLimiter;  // arrays may outlive static destructors
  return *limiter;
}

std::string path_from(const py::handle& path) {
  PyObject* bytes = nullptr;
  if (PyUnicode_FSConverter(path.ptr(), static_cast<void*>(&bytes)) == 0)
    throw py::error_already_set();
  return py::reinterpret_steal<py::bytes>(bytes);
}

DType dtype_from(const py::dtype& dtype) {
  constexpr char kKinds[] = "ffVfiuiuiuiubcc";  // in the order of DType
  const char kind = dtype.kind();
  const auto size = dtype.itemsize();
  for (int i = 0; dtype.byteorder() != '>' && kKinds[i] != '\0'; ++i) {
    const auto candidate = static_cast<DType>(i);
    if (kKinds[i] != kind || size_of(candidate) != size) continue;
    if (kind != 'V' || dtype.attr("type").attr("__name__").cast<std::string>() == "bfloat16")
      return candidate;
  }
  throw py::type_error(
      py::str("the tensor is {}, which tdq cannot work on: convert it first").format(dtype));
}

py::dtype numpy_dtype(DType dtype) {
  switch (dtype) {
    case DType::int8: return py::dtype::of<std::int8_t>();
    case DType::uint8: return py::dtype::of<std::uint8_t>();
    case DType::int16: return py::dtype::of<std::int16_t>();
    case DType::uint16: return py::dtype::of<std::uint16_t>();
    case DType::int32: return py::dtype::of<std::int32_t>();
    default: return py::dtype::of<float>();
  }
}

Shape shape_from(const Extents& extents) {
  Shape shape;
  for (const Index extent : extents) shape.push_back(extent);
  return shape;
}

py::tuple tuple_from(const Shape& shape) {
  py::tuple tuple(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis)
    tuple[static_cast<std::size_t>(axis)] = shape[axis];
  return tuple;
}

View view_of(const py::array& array) {
  View view;
  view.data = array.data();
  view.dtype = dtype_from(array.dtype());
  for (py::ssize_t axis = 0; axis < array.ndim(); ++axis) {
    view.shape.push_back(array.shape()[axis]);
    view.strides.push_back(array.strides()[axis]);
  }
  return view;
}

ConstBuffer bytes_of(const py::array& array) {
  if ((array.flags() & py::array::c_style) == 0)
    throw py::value_error("the buffer must be C-contiguous");
  return {array.data(), static_cast<std::size_t>(array.nbytes())};
}

Buffer writable_bytes_of(const py::array& array) {
  return {const_cast<void*>(array.data()), static_cast<std::size_t>(array.nbytes())};
}

py::array new_array(const py::dtype& dtype, const Shape& shape) {
  // py::array's constructors allocate two vectors, which shows in calls of a microsecond.
  raise_for(detail::check_shape(shape));
  Py_intptr_t extents[kMaxRank];
  for (int axis = 0; axis < shape.rank(); ++axis) extents[axis] = shape[axis];
  const auto& api = py::detail::npy_api::get();
  PyObject* array = api.PyArray_NewFromDescr_(api.PyArray_Type_, dtype.inc_ref().ptr(),
                                              shape.rank(), extents, nullptr, nullptr, 0, nullptr);
  if (array == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::array>(array);
}

py::array result_array(const py::object& out, const py::dtype& dtype, const Shape& shape) {
  if (out.is_none()) return new_array(dtype, shape);
  auto array = out.cast<py::array>();
  if (!array.writeable() || (array.flags() & py::array::c_style) == 0) {
    throw py::value_error("out must be writable and C-contiguous");
  }
  raise_for(detail::check_shape(shape));
  const py::tuple wanted = tuple_from(shape);
  if (array.dtype().equal(dtype) && wanted.equal(array.attr("shape"))) return array;
  const Index bytes = shape.count() * dtype.itemsize();
  const bool is_flat = array.ndim() == 1 && (array.dtype().equal(dtype) ||
                                             array.dtype().equal(numpy_dtype(DType::uint8)));
  if (is_flat && array.nbytes() == bytes) return array.attr("view")(dtype).attr("reshape")(wanted);
  throw py::value_error("out is " + describe(array.dtype(), array.attr("shape")) +
                        ", but must be " + describe(dtype, wanted) + ", or a buffer of " +
                        std::to_string(bytes) + " bytes");
}

py::array result_array(const py::object& out, const py::dtype& dtype, const Extent& extent) {
  if (extent.is_array) return result_array(out, dtype, extent.shape);
  return result_array(out, numpy_dtype(DType::uint8), Shape{extent.bytes});
}

const Layout& layout_or_default(const py::handle& layout) {
  static const Layout dense;
  return layout.is_none() ? dense : layout.cast<const Layout&>();
}

}  // namespace tdq::python
