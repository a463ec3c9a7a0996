// One file that needs no server and no network: the page's sources with the report's data inside.
#include "resolver/report/page_data.hpp"

namespace mpiprof {

std::string html_report(const Report& report) {
    constexpr std::string_view page =
#include "page_source.inc"
        ;
    constexpr std::string_view slot = "%DATA%";
    const std::size_t place = page.find(slot);

    std::string html{page.substr(0, place)};
    for (const char c : page_data(report)) {
        // With no "<" left, no name can end the script element or open a comment.
        if (c == '<') {
            html += "\\u003c";
        } else {
            html += c;
        }
    }
    return html += page.substr(place + slot.size());
}

}  // namespace mpiprof
