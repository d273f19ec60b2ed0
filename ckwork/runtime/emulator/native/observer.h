#pragma once
#include "machine.h"
namespace observer {
inline void begin_launch() {}
inline void end_launch() {}
inline void begin_block() {}
inline void barrier() {}
inline void step(const Site&, Wave&, u64) {}
inline void after_step() {}
}
