// GlobalTensor and LocalTensor: an address and an element type, passed by value.
#pragma once

#include "labkit/prelude.h"

namespace labkit {

template <typename Tensor, typename T, char Letter>
class TensorBase {
public:
    using PrimType = T;

    // The same tensor, from element `offset` on.
    Tensor operator[](int64_t offset) const
    {
        Tensor view = static_cast<const Tensor&>(*this);
        view.place.offset += offset * static_cast<int64_t>(sizeof(T));
        return view;
    }

    T GetValue(int64_t index, LABKIT_WHERE) const { return Ask<T>("GetValue", where, place, index); }
    void SetValue(int64_t index, T value, LABKIT_WHERE) const
    {
        Emit("SetValue", where, place, index, value);
    }

    Place<Letter> place{0, 0, TypeOf<T>()};

    static_assert(TypeOf<T>().code >= 0, "labkit does not emulate tensors of this element type");
};

}  // namespace labkit

namespace AscendC {

template <typename T>
class GlobalTensor : public labkit::TensorBase<GlobalTensor<T>, T, 'g'> {
public:
    // As on an NPU, the size is only a note: the allocation sets the bounds.
    void SetGlobalBuffer(T* buffer, uint64_t size = 0)
    {
        this->place.base = reinterpret_cast<int64_t>(buffer);
        this->place.offset = 0;
        size_ = size;
    }

    uint64_t GetSize() const { return size_; }

    T* GetPhyAddr(uint64_t offset = 0) const
    {
        return reinterpret_cast<T*>(this->place.base + this->place.offset) + offset;
    }

private:
    uint64_t size_ = 0;
};

template <typename T>
class LocalTensor : public labkit::TensorBase<LocalTensor<T>, T, 'l'> {
public:
    LocalTensor() = default;

    // A static tensor. The address is in bytes.
    LocalTensor(TPosition position, uint32_t address, uint32_t count, LABKIT_WHERE)
        : LocalTensor(
              labkit::Mint("StaticTensor", where, position, address, count, labkit::TypeOf<T>()))
    {
    }

    explicit LocalTensor(labkit::Handle buffer, int64_t offset = 0)
    {
        this->place.base = buffer.id;
        this->place.offset = offset;
    }

    uint32_t GetSize(LABKIT_WHERE) const { return labkit::Ask<uint32_t>("GetSize", where, this->place); }
};

// Places static tensors one after another.
template <Hardware Memory = Hardware::UB>
class LocalMemAllocator {
public:
    LocalMemAllocator(LABKIT_WHERE) : handle_(labkit::Mint("LocalMemAllocator", where, Memory)) {}

    template <TPosition Position, typename T>
    LocalTensor<T> Alloc(uint32_t count, LABKIT_WHERE)
    {
        return LocalTensor<T>(labkit::Mint(
            "LocalMemAllocator.Alloc", where, handle_, Position, count, labkit::TypeOf<T>()));
    }

    template <TPosition Position, typename T, uint32_t Count>
    LocalTensor<T> Alloc(LABKIT_WHERE) { return Alloc<Position, T>(Count, where); }

    template <typename T>
    LocalTensor<T> Alloc(uint32_t count, LABKIT_WHERE) { return Alloc<TPosition::VECCALC, T>(count, where); }

    template <typename T, uint32_t Count>
    LocalTensor<T> Alloc(LABKIT_WHERE) { return Alloc<T>(Count, where); }

private:
    labkit::Handle handle_;
};

}  // namespace AscendC
