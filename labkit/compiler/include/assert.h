// Ascend C's assert may have a format and values. Like any assert.h, this can be included again.
#include_next <assert.h>

#include "labkit/where.h"

#undef assert
#if defined(NDEBUG)
#define assert(...) void()
#elif defined(LABKIT_DEVICE_PASS)
#define assert(condition, ...) \
    ((condition) ? void() : labkit::Emit("assert", labkit::Where::Here(), __func__, #condition, ##__VA_ARGS__))
#else
#define assert(condition, ...)                                                                    \
    ((condition) ? void()                                                                         \
                 : (fprintf(stderr, "%s:%d: Assertion `%s' failed.\n", __FILE__, __LINE__, #condition), \
                    __builtin_abort()))
#endif
