package config

import "github.com/semelhq/semel/tool"

func readSQLTool(_ *draft, v value) tool.Driver {
	v.fail("this kind of tool is not built yet")
	return nil
}
