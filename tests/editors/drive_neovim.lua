-- Edits each file of $EDITS as a user would, and prints what Neovim then shows, as JSON.

local function wait_for(what, condition)
  assert(vim.wait(120000, condition, 20), "no " .. what)
end

local function go_to(text)
  vim.fn.cursor(1, 1)
  assert(vim.fn.search("\\V" .. text, "c") > 0, "the file lacks " .. text)
end

local function press(keys)
  vim.api.nvim_feedkeys(vim.api.nvim_replace_termcodes(keys, true, false, true), "xt", false)
end

local function errors()
  return vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR })
end

local function try(edit)
  vim.cmd("edit " .. edit.file)
  local seen = {}
  go_to("FROM")
  seen.colour = vim.fn.synIDattr(vim.fn.synID(vim.fn.line("."), vim.fn.col("."), 1), "name")

  go_to(edit.name)
  press("iZ<Esc>")
  wait_for("diagnostic", function() return #errors() > 0 end)
  local found = errors()[1]
  seen.message = found.message
  seen.underlined = vim.fn.getline(found.lnum + 1):sub(found.col + 1, found.end_col)
  press("x")
  wait_for("end of the diagnostic", function() return #errors() == 0 end)

  -- Ctrl-] gives up after a second, which a busy machine may need.
  local line = vim.fn.getline(".")
  vim.lsp.buf.definition()
  wait_for("definition", function() return vim.fn.getline(".") ~= line end)
  seen.definition = { vim.fn.expand("%:t"), vim.fn.getline(".") }
  return seen
end

local succeeded, result = pcall(vim.tbl_map, try, vim.json.decode(vim.env.EDITS))
io.stdout:write(succeeded and vim.json.encode(result) or result)
vim.cmd(succeeded and "qall!" or "cquit")
