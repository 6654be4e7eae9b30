#pragma once

#include "tdq/status.hpp"

namespace tdq {

// The instruction sets that this build has and this processor runs, slowest first.
int isa_count();
const char* isa_name(int index);

// The one in use: the fastest, unless TDQ_ISA or set_isa names another.
const char* active_isa();
Status set_isa(const char* name);

}  // namespace tdq
