#include "providers/composite/recipe.h"

#include <algorithm>
#include <array>

#include "problem/fail.h"

namespace tilewright::composite {
namespace {

constexpr std::array<std::pair<std::string_view, bool Recipe::*>, 5> kFlagWords = {
    {{"copy_a", &Recipe::copy_a},
     {"copy_b", &Recipe::copy_b},
     {"transpose_b", &Recipe::transpose_b},
     {"extend", &Recipe::extend},
     {"in_place", &Recipe::in_place}}};
constexpr std::array<std::pair<std::string_view, std::optional<DType> Recipe::*>, 2> kTypeWords = {
    {{"as_", &Recipe::inputs}, {"via_", &Recipe::product}}};

/// Removes and returns the text before the first `delimiter`, which is removed too.
std::string_view take_until(std::string_view& text, char delimiter) {
  const std::string_view head = text.substr(0, text.find(delimiter));
  text.remove_prefix(std::min(text.size(), head.size() + 1));
  return head;
}

void read_word(std::string_view word, Recipe& recipe) {
  for (const auto& [spelling, flag] : kFlagWords) recipe.*flag |= word == spelling;
  for (const auto& [prefix, type] : kTypeWords) {
    if (word.starts_with(prefix)) recipe.*type = parse_dtype(word.substr(prefix.size()));
  }
}

}  // namespace

std::string name_of(const Choice& choice) {
  std::string words;
  for (const auto& [spelling, flag] : kFlagWords) {
    if (choice.recipe.*flag) words += fmt::format("{}+", spelling);
  }
  for (const auto& [prefix, type] : kTypeWords) {
    if (const auto dtype = choice.recipe.*type) words += fmt::format("{}{}+", prefix, to_string(*dtype));
  }
  std::string name = std::string(kNamePrefix) + words.substr(0, words.rfind('+'));
  for (const std::string& kernel : choice.kernels) name += fmt::format("{{{}}}", kernel);
  return name;
}

Choice parse_choice(std::string_view name) {
  Choice choice;
  std::string_view rest = name;
  take_until(rest, ':');
  for (std::string_view words = take_until(rest, '{'); !words.empty();) {
    read_word(take_until(words, '+'), choice.recipe);
  }
  for (; !rest.empty(); take_until(rest, '{')) choice.kernels.emplace_back(take_until(rest, '}'));
  if (choice.kernels.empty() || name_of(choice) != name) {
    fail(ErrorCode::unsupported, "'{}' is not the name of a composite kernel", name);
  }
  return choice;
}

}  // namespace tilewright::composite
