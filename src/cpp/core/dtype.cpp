#include "tdq/dtype.hpp"

namespace tdq {
namespace {

struct Description {
  const char* name;
  int size;
};

constexpr Description kDTypes[] = {
    {"float32", 4}, {"float16", 2}, {"bfloat16", 2}, {"float64", 8},   {"int8", 1},
    {"uint8", 1},   {"int16", 2},   {"uint16", 2},   {"int32", 4},     {"uint32", 4},
    {"int64", 8},   {"uint64", 8},  {"bool", 1},     {"complex64", 8}, {"complex128", 16},
};

}  // namespace

int size_of(DType dtype) { return kDTypes[static_cast<int>(dtype)].size; }
const char* name_of(DType dtype) { return kDTypes[static_cast<int>(dtype)].name; }

}  // namespace tdq
