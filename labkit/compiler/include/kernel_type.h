// The kinds of kernel. Every emulated core is a vector core.
#pragma once

enum KernelMetaType {
    KERNEL_TYPE_AIV_ONLY,
    KERNEL_TYPE_AIC_ONLY,
    KERNEL_TYPE_MIX_AIV_1_0,
    KERNEL_TYPE_MIX_AIC_1_0,
    KERNEL_TYPE_MIX_AIC_1_1,
    KERNEL_TYPE_MIX_AIC_1_2,
};

#define KERNEL_TASK_TYPE_DEFAULT(type)                                           \
    static_assert(type == KERNEL_TYPE_AIV_ONLY || type == KERNEL_TYPE_MIX_AIV_1_0, \
                  "labkit does not emulate " #type)

// It tells an operator's build which struct holds the tiling. A direct launch has no use for that.
#define REGISTER_TILING_DEFAULT(type) static_assert(sizeof(type) > 0)

#define ASCEND_IS_AIV constexpr(true)
#define ASCEND_IS_AIC constexpr(false)
