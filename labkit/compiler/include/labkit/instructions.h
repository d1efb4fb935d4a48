// Copies, flags and arithmetic.
#pragma once

#include "labkit/tensors.h"

enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

// Every emulated core is a vector core.
#define ASCEND_IS_AIV constexpr(true)
#define ASCEND_IS_AIC constexpr(false)

namespace AscendC {

using TEventID = int8_t;

constexpr int32_t ONE_BLK_SIZE = 32;

inline int64_t GetBlockIdx() { return block_idx; }
inline int64_t GetBlockNum() { return labkit::BlockCount(); }

// Resets the mask and atomic modes. An emulated core always starts with them reset.
inline void InitSocState() {}

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, uint32_t count, LABKIT_WHERE)
{
    labkit::Emit("DataCopy", where, dst.place, src.place, count);
}

template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, LABKIT_WHERE)
{
    labkit::Emit("DataCopy", where, dst.place, src.place, count);
}

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, LABKIT_WHERE)
{
    labkit::Emit("DataCopy", where, dst.place, src.place, count);
}

template <HardEvent Event>
void SetFlag(int32_t id, LABKIT_WHERE) { labkit::Emit("SetFlag", where, Event, id); }

template <HardEvent Event>
void WaitFlag(int32_t id, LABKIT_WHERE) { labkit::Emit("WaitFlag", where, Event, id); }

template <pipe_t Pipe>
void PipeBarrier(LABKIT_WHERE) { labkit::Emit("PipeBarrier", where, Pipe); }

// The two shapes of vector instruction. labkit/tables.h lists the instructions of each.
#define LABKIT_BINARY(Name)                                                                   \
    template <typename T>                                                                     \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0,                          \
              const LocalTensor<T>& src1, int32_t count, LABKIT_WHERE)                        \
    {                                                                                         \
        labkit::Emit(#Name, where, dst.place, src0.place, src1.place, count);                 \
    }

#define LABKIT_WITH_SCALAR(Name)                                                              \
    template <typename T, bool IsSetMask = true>                                              \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                           \
              const typename LocalTensor<T>::PrimType& scalar, int32_t count, LABKIT_WHERE)   \
    {                                                                                         \
        labkit::Emit(#Name, where, dst.place, src.place, scalar, count);                      \
    }

LABKIT_VECTOR_INSTRUCTIONS

}  // namespace AscendC
