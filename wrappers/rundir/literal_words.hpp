// Open MPI acts on words such as --mca even among the program's arguments. Those travel in disguise.
#pragma once

#include <string>

namespace mpiprof {

/// `word` in a form that no launcher acts on. Nearly every word stays as it is.
std::string disguise_word(std::string word);

/// Undoes disguise_word.
std::string restore_word(std::string word);

}  // namespace mpiprof
