#pragma once

#include "tdq/histogram.hpp"
#include "tdq/image.hpp"
#include "tdq/isa.hpp"
#include "tdq/layout.hpp"
#include "tdq/metrics.hpp"
#include "tdq/quantize.hpp"
#include "tdq/range.hpp"
#include "tdq/requantize.hpp"
#include "tdq/sigmastar.hpp"

#ifndef TDQ_BARE_METAL
#include "tdq/file.hpp"
#include "tdq/recorder.hpp"
#include "tdq/text.hpp"
#include "tdq/threads.hpp"
#endif
