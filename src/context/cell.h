// A cell is code that runs in a context, where variables last from one cell to the next.
#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "base/units.h"

namespace sandlot {

// A workspace has a context for each of these that has been used.
struct ContextName {
  std::string language;
  std::string chat;
  std::string name;  // Empty for the default one.
};

struct Cell {
  ContextName context;
  std::string code;
  std::optional<double> timeout_seconds;
  bool resets = false;  // Forgets the context first.
};

struct CellOutput {
  std::string text;  // Its end, as for a command.
  std::uint64_t bytes = 0;
  std::string file;  // In the workspace, if it was cut.
  bool is_cut = false;
};

struct CellResult {
  enum class Type : std::uint8_t { kText, kTable, kImage };

  Type type = Type::kText;
  std::string text;  // Of an image, a PNG in base64.
  Json members;      // Of a text, any `json`; of a table, its columns, rows and totals.
};

struct CellError {
  std::string kind;
  std::string message;
  std::string traceback;
  std::uint64_t line = 0;
};

struct CellReport {
  std::string ToJson() const;

  CellOutput out;
  CellOutput err;
  std::vector<CellResult> results;
  std::optional<CellError> error;
  Milliseconds wall_time{};
  std::uint64_t number = 0;  // 1 for a context's first.
  std::string restarted;     // Why the context's earlier variables were gone, if they were.
  bool is_lost = false;      // The context ended with this cell.
};

// `text` is from the guest's driver, and `command` is the record of the command that carried it.
CellReport ReadCellReport(std::string text, const Json& command, Seconds timeout);

}  // namespace sandlot
