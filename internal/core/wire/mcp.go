package wire

// The names of the MCP door's own tools, which no other tool may have.
const (
	StatusTool  = "semel_status"
	HistoryTool = "semel_history"
)
