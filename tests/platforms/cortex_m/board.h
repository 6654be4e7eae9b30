#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* The firmware's own. It returns whether all went well. */
int run(void);

void print(const char* text);

#ifdef __cplusplus
}
#endif
