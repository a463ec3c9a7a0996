#include "wrappers/rundir/literal_words.hpp"

#include <algorithm>
#include <string_view>

namespace mpiprof {
namespace {

constexpr std::string_view disguise = "mpiprof-literal/";

bool tempts_launcher(std::string_view word) {
    if (!word.starts_with('-')) return word == ":";
    word.remove_prefix(std::min(word.find_first_not_of('-'), word.size()));
    return word.ends_with("mca") || word == "am" || word == "tune" || word == "personality";
}

}  // namespace

std::string disguise_word(std::string word) {
    if (tempts_launcher(word) || word.starts_with(disguise)) word.insert(0, disguise);
    return word;
}

std::string restore_word(std::string word) {
    if (word.starts_with(disguise)) word.erase(0, disguise.size());
    return word;
}

}  // namespace mpiprof
