// A copy of jevfold.recalling's definition, so that offering the tool starts no process.
// A test keeps the two equal.
export const RECALL_TOOL = {
  "name": "recall",
  "description": "Get back text that jevfold folded out of this conversation. A marker such as [jevfold k3f9x2a1qd: 12 of 400 lines] means that you see only part of the original. Pass its id for the exact text, or pass words (a name, a path, an error message) to search all that was folded. Use it before you quote, edit or draw conclusions from anything partly shown, and instead of guessing at earlier output or repeating a slow command. It returns the text as it was then: for a file's present content, read the file.",
  "inputSchema": {
    "type": "object",
    "properties": {
      "query": {
        "type": "string",
        "description": "An id from a marker, or words to search for."
      },
      "lines": {
        "type": "string",
        "description": "With an id: only these lines, as in \"10-40\", \"10\" or \"10-\"."
      }
    },
    "required": [
      "query"
    ],
    "additionalProperties": false
  }
};
