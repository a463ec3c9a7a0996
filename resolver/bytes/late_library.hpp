// A shared library that is loaded when it is first needed. Linked, the few that most commands never use
// would take two thirds of every start of mpiprof.
#pragma once

#include <initializer_list>

namespace mpiprof {

/// The library stays for the life of the process.
class LateLibrary {
public:
    /// Takes the first of these names that the loader finds.
    LateLibrary(std::initializer_list<const char*> names);

    /// Null where the library or the function is missing.
    void* find(const char* function) const;

    /// Throws an Error instead.
    void* require(const char* function) const;

private:
    const char* name_;
    void* handle_ = nullptr;
};

}  // namespace mpiprof

/// A function of the library that `get_library()` returns, with the type that its header gives it.
#define MPIPROF_LATE(get_library, function)                                                                 \
    [] {                                                                                                    \
        static const auto late = reinterpret_cast<decltype(&(function))>(get_library().require(#function)); \
        return late;                                                                                        \
    }()
