// The standard input of a job that runs more than once.
#pragma once

#include <sys/types.h>

namespace mpiprof {

class RepeatedInput {
public:
    /// Before the first run.
    RepeatedInput();

    /// Before each further one. Only a file can be read again.
    void rewind() const;

    /// After a further one has failed: says so where the input is a pipe.
    void explain_failure() const;

private:
    off_t start_;
};

}  // namespace mpiprof
