#include "resolver/import/callgrind/callgrind_reader.hpp"
#include "tests/fuzz/fuzz_target.hpp"

void mpiprof::fuzz(Bytes input) {
    Recording recording;
    if (callgrind_format.recognizes(input)) callgrind_format.read({.bytes = input}, recording);
}
