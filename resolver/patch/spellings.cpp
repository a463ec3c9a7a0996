#include "resolver/patch/spellings.hpp"

#include <algorithm>
#include <cctype>

#include "resolver/symbols/names.hpp"

namespace mpiprof {
namespace {

std::string without_abi_tags(std::string name) {
    for (std::size_t tag = name.find("[abi:"); tag != std::string::npos; tag = name.find("[abi:"))
        name.erase(tag, std::min(name.find(']', tag), name.size()) - tag + 1);
    return name;
}

/// Where the bracket opens that closes at `end`.
std::size_t opening_of(std::string_view name, std::size_t end, char opens) {
    int depth = 0;
    for (std::size_t place = end + 1; place-- > 0;) {
        depth += name[place] == name[end] ? 1 : name[place] == opens ? -1 : 0;
        if (depth == 0) return place;
    }
    return end + 1;
}

/// Of "void ns::solve<3>(int) const": "ns::solve<3>", and "ns::solve" without `arguments` of templates.
std::string bare_name(std::string_view name, bool arguments) {
    if (const std::size_t end = name.rfind(')'); end != std::string_view::npos)
        name = name.substr(0, opening_of(name, end, '('));
    // An operator's brackets and spaces are a part of its name.
    const std::size_t own =
        std::min(name.rfind("::operator"), name.starts_with("operator") ? 0 : name.size());
    std::string bare;
    int depth = 0;
    for (const char letter : name.substr(0, own)) {
        if (letter == '<') ++depth;
        if (depth == 0 || arguments) bare += letter;
        if (depth == 0 && letter == ' ') bare.clear();
        if (letter == '>' && depth > 0) --depth;
    }
    return bare.append(name.substr(own));
}

}  // namespace

std::vector<std::string> spellings_of(std::string_view symbol, const std::string& name) {
    const std::string plain = without_abi_tags(name);
    const std::string bare = parse_outlined(symbol) ? name : bare_name(plain, false);
    const std::size_t scope = bare.rfind("::");
    const std::string last = scope != std::string::npos ? bare.substr(scope + 2) : bare;
    std::vector<std::string> spellings{bare, last, name, std::string{symbol}};
    if (symbol.starts_with("_Z")) {
        spellings.insert(spellings.end(), {plain, bare_name(plain, true)});
    } else if (name.ends_with('_') || name != without_compiler_suffix(symbol)) {
        std::string word = last.substr(0, last.size() - (last.ends_with('_') ? 1 : 0));
        spellings.push_back(word);
        std::ranges::transform(word, word.begin(), [](unsigned char letter) { return std::toupper(letter); });
        spellings.push_back(word);
    }
    return spellings;
}

}  // namespace mpiprof
