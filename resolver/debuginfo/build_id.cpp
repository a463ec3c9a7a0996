#include "resolver/debuginfo/build_id.hpp"

namespace mpiprof {
namespace {

constexpr std::size_t perf_id_digits = 40;
constexpr std::size_t md5_id_digits = 32;
constexpr std::size_t fast_id_digits = 16;  // lld's default

bool only_zeros(std::string_view digits) {
    return digits.find_first_not_of('0') == std::string_view::npos;
}

}  // namespace

bool same_build_id(std::string_view recorded, std::string_view actual) {
    if (only_zeros(recorded) || actual.empty()) return false;
    if (recorded.size() != perf_id_digits) return recorded == actual;
    if (actual.size() >= perf_id_digits) return actual.starts_with(recorded);
    return recorded.starts_with(actual) && only_zeros(recorded.substr(actual.size()));
}

std::vector<std::string> build_id_spellings(std::string_view recorded) {
    const bool is_hex = recorded.find_first_not_of("0123456789abcdef") == std::string_view::npos;
    if (!is_hex || recorded.size() < 4 || only_zeros(recorded)) return {};

    std::vector<std::string> spellings{std::string{recorded}};
    if (recorded.size() != perf_id_digits) return spellings;
    for (const std::size_t digits : {md5_id_digits, fast_id_digits}) {
        if (only_zeros(recorded.substr(digits))) spellings.emplace_back(recorded.substr(0, digits));
    }
    return spellings;
}

std::string build_id_path(std::string_view build_id) {
    return ".build-id/" + std::string{build_id.substr(0, 2)} + '/' + std::string{build_id.substr(2)};
}

}  // namespace mpiprof
