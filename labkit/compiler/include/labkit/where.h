#pragma once

namespace labkit {

// As a defaulted last argument, it holds the line of the call: the learner's.
struct Where {
    const char* file;
    int line;

    static constexpr Where Here(const char* file = __builtin_FILE(), int line = __builtin_LINE())
    {
        return {file, line};
    }
};

}  // namespace labkit

#define LABKIT_WHERE ::labkit::Where where = ::labkit::Where::Here()
