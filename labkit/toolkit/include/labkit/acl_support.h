// The hand-written part of acl/acl.h.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <type_traits>

#include "labkit/half.h"
#include "labkit/where.h"

typedef int aclError;
typedef void* aclrtContext;
typedef void* aclrtStream;
typedef void* aclrtEvent;
typedef uint16_t aclFloat16;

inline aclFloat16 aclFloatToFloat16(float value) { return labkit::Half(value).bits; }
inline float aclFloat16ToFloat(aclFloat16 value) { return __builtin_bit_cast(labkit::Half, value); }

namespace labkit {

#ifdef LABKIT_DEVICE_PASS

int HostOnly(const char* name);
inline void NoteCaller(Where) {}

template <typename Result, typename... Arguments>
Result CallAcl(const char* name, Arguments...)
{
    HostOnly(name);
    return {};
}

#else

// Defined in native/host_runtime.cpp. Python reads and writes through the pointers itself.
void NoteCaller(Where where);
int64_t Call(const char* name, const int64_t* words, size_t count, const char* text);

template <typename T>
const char* TextIn(T argument, const char* otherwise)
{
    if constexpr (std::is_same_v<T, const char*>) return argument;
    (void)argument;
    return otherwise;
}

template <typename Result, typename... Arguments>
Result CallAcl(const char* name, Arguments... arguments)
{
    const int64_t words[] = {(int64_t)arguments..., 0};
    const char* text = nullptr;
    ((text = TextIn(arguments, text)), ...);
    return (Result)Call(name, words, sizeof...(Arguments), text);
}

#endif

}  // namespace labkit

template <typename Function>
Function* labkit_called_here(Function* function, LABKIT_WHERE)
{
    labkit::NoteCaller(where);
    return function;
}
