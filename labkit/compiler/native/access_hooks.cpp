// Kernels are compiled with -fsanitize=thread, which calls a hook before each memory access.
// These hooks stand in for the sanitizer's own, so that the device sees raw `__gm__` accesses.
#include <stddef.h>
#include <stdint.h>
#include <string.h>

namespace labkit {
void BeforeAccess(const void* pointer, size_t size, bool writing, void* caller);
}

#define BEFORE(pointer, size, writing) \
    labkit::BeforeAccess(pointer, size, writing, __builtin_return_address(0))

#define ACCESS_HOOKS(size)                                                \
    void __tsan_read##size(void* at) { BEFORE(at, size, false); }         \
    void __tsan_write##size(void* at) { BEFORE(at, size, true); }         \
    void __tsan_unaligned_read##size(void* at) { BEFORE(at, size, false); } \
    void __tsan_unaligned_write##size(void* at) { BEFORE(at, size, true); }

// The standard library's headers use these. The worker runs kernels on one thread.
#define ATOMIC_HOOKS(bits, T)                                                           \
    T __tsan_atomic##bits##_load(const T* at, int) { return *at; }                      \
    void __tsan_atomic##bits##_store(T* at, T value, int) { *at = value; }              \
    T __tsan_atomic##bits##_fetch_add(T* at, T value, int) { return (*at += value) - value; } \
    T __tsan_atomic##bits##_fetch_sub(T* at, T value, int) { return (*at -= value) + value; }

extern "C" {

ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
ATOMIC_HOOKS(8, uint8_t)
ATOMIC_HOOKS(32, uint32_t)
ATOMIC_HOOKS(64, uint64_t)

void __tsan_read_range(void* at, size_t size) { BEFORE(at, size, false); }
void __tsan_write_range(void* at, size_t size) { BEFORE(at, size, true); }

void* __tsan_memmove(void* to, const void* from, size_t size)
{
    BEFORE(from, size, false);
    BEFORE(to, size, true);
    return memmove(to, from, size);
}

void* __tsan_memcpy(void* to, const void* from, size_t size)
{
    BEFORE(from, size, false);
    BEFORE(to, size, true);
    return memmove(to, from, size);
}

void* __tsan_memset(void* to, int byte, size_t size)
{
    BEFORE(to, size, true);
    return memset(to, byte, size);
}

void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void**) {}
void __tsan_vptr_update(void**, void*) {}
void __tsan_atomic_thread_fence(int) {}
void __tsan_atomic_signal_fence(int) {}

}  // extern "C"
