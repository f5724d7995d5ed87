// Words and quantities, as people write and read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cairn {

/// The candidate that `word` is most likely a typo of, if any is close.
std::optional<std::string> near_miss(std::string_view word, const std::vector<std::string>& candidates);

/// A sentence to end a message with: "Did you mean 'x'?", or else the list of candidates.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);

std::string join(const std::vector<std::string>& words, std::string_view separator = ", ");

/// Like join, but past `most` words it says only how many more there are.
std::string join_some(const std::vector<std::string>& words, size_t most = 5);

/// Splits at every separator, keeping empty pieces.
std::vector<std::string> split(std::string_view text, char separator);

std::string lowercase(std::string_view text);

/// Escapes whatever a terminal would act on rather than show, and bytes that are not UTF-8.
std::string printable(std::string_view text);
/// The same but for newlines, for a message of several lines.
std::string printable_lines(std::string_view text);

bool is_utf8(std::string_view text);
/// If a file's contents are not UTF-8, says where and what to do, in words that follow the file's name in a message.
std::optional<std::string> encoding_problem(std::string_view text);

/// "1 rank", "2 ranks".
std::string count_of(uint64_t count, std::string_view noun);

/// Each takes only text that is all one finite number, with no spaces around it.
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_number(std::string_view text);

/// The most that whole_number() and parse_size() give.
inline constexpr int64_t kLargestWhole = int64_t{1} << 62;
/// The integer that a number such as 1e3 or 768.0 stands for, if it is one.
std::optional<int64_t> whole_number(double number);

/// Whether the text is a number that is too far from 0 to be taken as a whole one.
bool is_huge_number(std::string_view text);
/// Bytes, from "4096", "500MB", "2 GiB" or "1.5G".
std::optional<int64_t> parse_size(std::string_view text);

/// In seconds. About 30 years, which a clock that counts nanoseconds can still add.
inline constexpr double kLongestDuration = 1e9;

/// Seconds, from "90", "90s", "10m", "1.5 h" or "2d".
std::optional<double> parse_duration(std::string_view text);

/// "42s", "3m 20s", "5h 07m" or "2d 04h".
std::string format_duration(double seconds);

/// "1.49 GB".
std::string format_size(uint64_t bytes);

/// "0-3, 6", for ranks in rising order.
std::string format_ranks(const std::vector<uint32_t>& ranks);
/// "[2, 3]".
std::string format_shape(const std::vector<int64_t>& shape);

}  // namespace cairn
