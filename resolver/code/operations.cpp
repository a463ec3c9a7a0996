#include "resolver/code/operations.hpp"

#include <algorithm>

namespace mpiprof {

Statement::Statement(std::string_view text) {
    const auto skip_spaces = [&] {
        text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
    };
    do {
        mnemonic = text.substr(0, text.find_first_of(" \t"));
        text.remove_prefix(mnemonic.size());
        skip_spaces();
    } while (!text.empty() && is({"lock", "notrack", "bnd", "rep", "repe", "repne", "repz", "repnz"}));

    while (!text.empty()) {
        std::size_t end = 0;
        for (int depth = 0; end < text.size() && (text[end] != ',' || depth > 0); ++end) {
            depth += text[end] == '[' || text[end] == '{' ? 1 : text[end] == ']' || text[end] == '}' ? -1 : 0;
        }
        operands.push_back(text.substr(0, end));
        text.remove_prefix(std::min(text.size(), end + 1));
        skip_spaces();
    }
}

bool Statement::is(std::initializer_list<std::string_view> mnemonics) const {
    return std::ranges::find(mnemonics, mnemonic) != mnemonics.end();
}

bool Statement::starts_with(std::initializer_list<std::string_view> stems) const {
    return std::ranges::any_of(stems, [&](std::string_view stem) { return mnemonic.starts_with(stem); });
}

}  // namespace mpiprof
