// Splits a callgrind file into lines, with its two compressions undone: names for "(12)", and
// absolute positions for "+3" and "*". valgrind's cl-format.html describes the format.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

namespace mpiprof {

struct CallgrindPosition {
    std::optional<std::uint64_t> address;  ///< where the file has "positions: instr"
    std::uint64_t line = 0;
};

/// All its text points into the parser's input.
struct CallgrindLine {
    enum class Kind {
        other,      ///< blank, a comment, or an unknown "key=value"
        header,     ///< "key: value"
        name,       ///< "key=value" with ob, fl, fi, fe, fn, cob, cfi, cfl, cfn, jfi or jfn
        cost,       ///< `position` and `costs`
        call,       ///< "calls=": `value` is the count, `position` the target
        call_cost,  ///< the line after a call: its site, and its inclusive costs
        jump,       ///< "jump=" or "jcnd=": `value` is the counts, `position` the target; a cost line follows
    };

    Kind kind = Kind::other;
    std::string_view text;  ///< the whole line, without the white space around it
    std::string_view key;
    std::string_view value;
    CallgrindPosition position;
    std::vector<std::int64_t> costs;  ///< may be fewer than the events: the rest are 0
};

class CallgrindParser {
public:
    /// Takes any line ending, and a byte order mark.
    explicit CallgrindParser(std::string_view text);

    /// Null at the end. The line lasts until the next call. Throws MalformedInput with the line's number.
    const CallgrindLine* next();

    /// Whether the last line given was ended by the input's end instead of a newline.
    bool lacks_newline() const { return lacks_newline_; }

    [[noreturn, gnu::noinline]] void fail(std::string_view reason) const;

private:
    enum class Column { address, line, other };
    struct Names {
        std::vector<std::string_view> by_small_number;  ///< as valgrind gives them
        std::map<std::uint64_t, std::string_view> by_large_number;

        std::string_view& operator[](std::uint64_t number);
    };

    bool take_plain_costs();
    void parse_line();
    void parse_costs(std::string_view fields);
    void end_cost_line();
    void parse_keyed(std::string_view text);
    void parse_target(std::string_view fields);
    void set_columns(std::string_view names);
    Names* names_for(std::string_view key);
    std::string_view expand_name(Names& names, std::string_view text);
    void learn_later_names();
    void take_position(std::string_view& fields);
    void set_position(Column column, std::uint64_t number);
    std::uint64_t last_in(Column column) const {
        return column == Column::address ? last_address_ : last_line_;
    }
    std::uint64_t take_number(std::string_view& fields) const;

    std::string_view rest_;
    char line_end_ = '\n';
    std::size_t line_number_ = 0;
    bool lacks_newline_ = false;
    bool in_call_ = false;
    bool knows_later_names_ = false;
    CallgrindLine line_;
    std::vector<Column> columns_{Column::line};
    std::uint64_t last_address_ = 0;
    std::uint64_t last_line_ = 0;
    Names objects_;
    Names files_;
    Names functions_;
};

/// The words of a header's value, such as the names of the events.
std::vector<std::string_view> callgrind_words(std::string_view value);

/// "f" for valgrind's "f'2" and "f'caller". A quotation or a lifetime, as in "get<'a'>" or "&'static", stays.
std::string_view without_call_context(std::string_view name);

/// A function without a symbol is called by its entry: an ELF address, or a run-time one outside any object.
std::optional<std::uint64_t> address_in_function_name(std::string_view name);

}  // namespace mpiprof
