// Decides how far the names in a callgrind file can be believed. After a jump into code without symbols,
// callgrind goes on charging the function that jumped.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <unordered_set>

#include "resolver/model/profile.hpp"

namespace mpiprof {

/// The label's function without the '2 by which callgrind tells levels of recursion apart.
std::string_view labelled_function(const Label& label);

class LabelCheck {
public:
    struct Verdict {
        bool label_holds = false;
        ElfAddress entry{};  ///< of the function, or of the stretch of code that is taken for it
    };

    explicit LabelCheck(const ModuleEvidence& evidence);

    /// For rising addresses. `outline` is the function around the address, where .eh_frame describes it.
    Verdict judge(ElfAddress address, const Label& label, std::optional<AddressRange> outline);

private:
    /// Code that ran under one label, with no other function's entry and no wide gap in it.
    struct Stretch {
        Verdict verdict;
        ElfAddress last{};
    };

    bool may_begin(std::string_view function, ElfAddress start);

    std::map<ElfAddress, std::string_view> entries_;
    std::unordered_set<std::string_view> placed_;    ///< the functions whose entry is known
    std::map<std::string_view, Stretch> stretches_;  ///< the latest of each label
};

}  // namespace mpiprof
