// Seeded work for every kind of call, boiled down to a hash for each. All platforms must agree on
// them. It needs no heap, and does no arithmetic on floats itself, so any flags may build it.
#pragma once

#include <tdq/tdq.hpp>

// Hands `print` the text in pieces: a line with a hash and a name for each kind of call.
tdq::Status print_digest(tdq::Callback<const char*> print);
