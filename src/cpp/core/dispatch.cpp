// Chooses among the builds of the kernels.
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "core/format.hpp"
#include "core/kernels/kernels.hpp"
#include "tdq/isa.hpp"

namespace tdq {
namespace detail {

extern const Kernels kernels_baseline;
extern const Kernels kernels_avx2;
extern const Kernels kernels_avx512;

namespace {

struct Target {
  const char* name;
  const Kernels* kernels;
};

// Each target needs all that the one before it needs.
constexpr Target kTargets[] = {
#if defined(TDQ_X86_TARGETS)
    {"baseline", &kernels_baseline},
    {"avx2", &kernels_avx2},
    {"avx512", &kernels_avx512},
#elif defined(__aarch64__)
    {"neon", &kernels_baseline},
#else
    {"baseline", &kernels_baseline},
#endif
};

std::atomic<const Target*> chosen{nullptr};

const Target* find_target(const char* name) {
  for (int i = 0; name != nullptr && i < isa_count(); ++i) {
    if (std::strcmp(kTargets[i].name, name) == 0) return &kTargets[i];
  }
  return nullptr;
}

const Target& active_target() {
  const Target* target = chosen.load(std::memory_order_relaxed);
  if (target == nullptr) {
#if !defined(TDQ_BARE_METAL)
    target = find_target(std::getenv("TDQ_ISA"));
#endif
    if (target == nullptr) target = &kTargets[isa_count() - 1];
    chosen.store(target, std::memory_order_relaxed);
  }
  return *target;
}

}  // namespace

const Kernels& kernels() { return *active_target().kernels; }

}  // namespace detail

int isa_count() {
#if defined(TDQ_X86_TARGETS)
  __builtin_cpu_init();
  // Every processor with AVX2 also has F16C, which older compilers cannot ask about.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 1;
  const bool has_avx512 =
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi");
  return has_avx512 ? 3 : 2;
#else
  return 1;
#endif
}

const char* isa_name(int index) {
  return index >= 0 && index < isa_count() ? detail::kTargets[index].name : nullptr;
}

const char* active_isa() { return detail::active_target().name; }

Status set_isa(const char* name) {
  if (const detail::Target* target = detail::find_target(name)) {
    detail::chosen.store(target, std::memory_order_relaxed);
    return {};
  }
  char names[64] = "";
  std::size_t length = 0;
  for (int i = 0; i < isa_count(); ++i) {
    length += detail::format(names + length, 16, i == 0 ? "%s" : ", %s", isa_name(i));
  }
  return Status::error(Code::bad_argument,
                       "the instruction set (TDQ_ISA) is '%.40s', but this processor runs: %s",
                       name, names);
}

}  // namespace tdq
