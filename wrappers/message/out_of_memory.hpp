// Running out of memory, told with the input that was being read and a remedy.
#pragma once

#include <new>
#include <string>

#include "wrappers/message/problem.hpp"

namespace mpiprof {

/// `subject` names a file or several, and may be empty.
Problem out_of_memory(const std::string& subject);

/// Ends a command. It is no Error, so that no reader takes it for damage and goes on with a part of the data.
class OutOfMemory : public std::bad_alloc {
public:
    explicit OutOfMemory(const std::string& subject) : problem_{out_of_memory(subject)} {}

    const Problem& problem() const { return problem_; }
    const char* what() const noexcept override { return problem_.what.c_str(); }

private:
    Problem problem_;
};

/// Does `work`. If memory runs out in it, `subject` is named, unless a part of the work has named its own.
template <class Work>
auto needing_memory_for(const std::string& subject, const Work& work) {
    try {
        return work();
    } catch (const OutOfMemory&) {
        throw;
    } catch (const std::bad_alloc&) {
        throw OutOfMemory{subject};
    }
}

}  // namespace mpiprof
