#include "host/memory_text.hpp"

#include "python/convert.hpp"

namespace tdq::python {
namespace {

// The bytes that `format` writes into this much room.
template <class Format>
py::object formatted(std::size_t room, const Format& format) {
  py::array text = new_array(numpy_dtype(DType::uint8), {static_cast<Index>(room)});
  char* const start = static_cast<char*>(text.mutable_data());
  char* end = start;
  run([&] {
    end = format(start);
    return Status();
  });
  return text[py::slice(0, end - start, 1)];
}

}  // namespace

void bind_memory_text(py::module_& module) {
  module.def("format_words", [](const py::array& array, std::size_t word_bytes, bool big_endian,
                                Index address, int address_digits, const std::string& ending) {
    const detail::WordFormat format = {word_bytes, big_endian, address_digits, ending};
    const ConstBuffer piece = bytes_of(array);
    raise_for(format.check(piece.bytes));
    return formatted(format.room_for(piece.bytes),
                     [&](char* to) { return detail::format_words(piece, format, address, to); });
  });

  module.def("format_literals", [](const py::array& array) {
    const ConstBuffer piece = bytes_of(array);
    const DType dtype = dtype_from(array.dtype());
    return formatted(detail::room_for_literals(piece.bytes),
                     [&](char* to) { return detail::format_literals(piece, dtype, to); });
  });
}

}  // namespace tdq::python
