// Every moving kernel against index arithmetic, with both buffers against guard pages.
#include <random>

#include "support.hpp"

namespace {

using tdq::DType;
using tdq::Index;

std::mt19937 random_bits(2);

void fill_randomly(const Guarded& memory) {
  for (std::size_t i = 0; i < memory.buffer().bytes; ++i)
    memory.data()[i] = static_cast<std::uint8_t>(random_bits());
}

void check_matrix(DType dtype, Index rows, Index cols, bool transposes, Index multiple,
                  bool at_end) {
  context = std::to_string(rows) + " x " + std::to_string(cols) + " " + tdq::name_of(dtype);
  const Index size = tdq::size_of(dtype);
  const Index pitch = ((transposes ? rows : cols) + multiple - 1) / multiple * multiple;
  tdq::Layout layout("MN", transposes ? "NM" : "MN");
  layout.align(transposes ? 'M' : 'N', multiple);
  const Guarded source(rows * cols * size, at_end);
  fill_randomly(source);
  std::vector<std::uint8_t> expected((transposes ? cols : rows) * pitch * size);
  for (Index i = 0; i < rows * cols; ++i) {
    const Index place = transposes ? i % cols * pitch + i / cols : i / cols * pitch + i % cols;
    std::memcpy(&expected[place * size], source.data() + i * size, size);
  }
  const Guarded packed(expected.size(), at_end);
  CHECK_OK(tdq::pack({source.data(), dtype, {rows, cols}}, layout, packed.buffer()));
  CHECK(std::memcmp(packed.data(), expected.data(), expected.size()) == 0);
  const Guarded back(rows * cols * size, at_end);
  CHECK_OK(tdq::unpack(packed.contents(), layout, {rows, cols}, dtype, back.buffer()));
  CHECK(std::memcmp(back.data(), source.data(), back.buffer().bytes) == 0);
}

void check_step(DType dtype, Index count, Index step, bool at_end) {
  const Index size = tdq::size_of(dtype);
  const Index reach = (count - 1) * std::abs(step) * size;
  const Guarded source(reach + size, at_end);
  fill_randomly(source);
  const std::uint8_t* first = source.data() + (step < 0 ? reach : 0);
  const Guarded dense(count * size, at_end);
  CHECK_OK(tdq::pack({first, dtype, {count}, {step * size}}, {}, dense.buffer()));
  for (Index i = 0; i < count; ++i)
    CHECK(std::memcmp(dense.data() + i * size, first + i * step * size, size) == 0);
}

void check_nv12(Index width, bool at_end) {
  context = "NV12 of width " + std::to_string(width);
  const Guarded frame(3 * width, at_end);
  fill_randomly(frame);
  const Guarded image(6 * width, at_end);
  CHECK_OK(tdq::nv12_to_yuv444(frame.contents(), {width, 2}, {}, image.buffer()));
  for (Index i = 0; i < 2 * width; ++i) {
    const std::uint8_t* chroma = frame.data() + 2 * width + i % width / 2 * 2;
    CHECK(image.data()[3 * i] == frame.data()[i] &&
          std::memcmp(image.data() + 3 * i + 1, chroma, 2) == 0);
  }
  const Guarded back(3 * width, at_end);
  CHECK_OK(tdq::yuv444_to_nv12({image.data(), {2, width, 3}}, {width, 2}, back.buffer()));
  CHECK(std::memcmp(back.data(), frame.data(), 3 * width) == 0);
}

}  // namespace

int main() {
  on_every_isa([](bool at_end) {
    constexpr Index kSides[] = {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33, 64, 65, 128, 257};
    for (const DType dtype :
         {DType::uint8, DType::int16, DType::float32, DType::int64, DType::complex128}) {
      for (const Index rows : kSides) {
        for (const Index step : {-3, -1, 0, 2, 3, 4, 5}) check_step(dtype, rows, step, at_end);
        for (const Index cols : kSides) {
          for (const Index multiple : {1, 4, 32}) {
            check_matrix(dtype, rows, cols, false, multiple, at_end);
            check_matrix(dtype, rows, cols, true, multiple, at_end);
          }
        }
      }
    }
    for (Index width = 2; width <= 200; width += 2) check_nv12(width, at_end);
  });
}
