// Tables whose rows are found by an id of their own type.
#pragma once

#include <compare>
#include <cstdint>
#include <utility>
#include <vector>

namespace mpiprof {

/// A row number that only fits tables of `Row`. A default one means "none".
template <class Row>
struct Id {
    std::uint32_t index = UINT32_MAX;

    explicit operator bool() const { return index != UINT32_MAX; }
    auto operator<=>(const Id&) const = default;
};

/// The ids from 0 up to a size, for a range-for.
template <class Row>
struct IdRange {
    struct Iterator {
        std::uint32_t index;

        Id<Row> operator*() const { return {index}; }
        void operator++() { ++index; }
        bool operator==(const Iterator&) const = default;
    };
    std::uint32_t size;

    Iterator begin() const { return {0}; }
    Iterator end() const { return {size}; }
};

/// Table<Row> holds rows. Table<Row, Value> holds one Value for each row of that table.
template <class Row, class Value = Row>
class Table {
public:
    Table() = default;
    explicit Table(std::size_t size, const Value& value = {}) : values_(size, value) {}

    Id<Row> add(Value value) {
        values_.push_back(std::move(value));
        return {static_cast<std::uint32_t>(values_.size() - 1)};
    }

    void reserve(std::size_t size) { values_.reserve(size); }
    void clear() { values_.clear(); }

    decltype(auto) operator[](Id<Row> id) { return values_[id.index]; }
    decltype(auto) operator[](Id<Row> id) const { return values_[id.index]; }

    std::size_t size() const { return values_.size(); }
    bool empty() const { return values_.empty(); }
    IdRange<Row> ids() const { return {static_cast<std::uint32_t>(values_.size())}; }

    auto begin() { return values_.begin(); }
    auto end() { return values_.end(); }
    auto begin() const { return values_.begin(); }
    auto end() const { return values_.end(); }

private:
    std::vector<Value> values_;
};

}  // namespace mpiprof
