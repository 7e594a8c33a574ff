package metrics

import "github.com/semelhq/semel/intent"

// otherTool stands for every tool that this executor was not given, since an agent can write any name.
const otherTool = "*"

// failureCodes have their series from the start. Any other code of Semel's gets one when it is first met.
var failureCodes = []intent.Code{
	intent.CodeUnknownTool, intent.CodeInvalidArgs, intent.CodeNotPermitted, intent.CodeSemantic, intent.CodeLoop,
	intent.CodeDenied, intent.CodeCanceled, intent.CodeExpired, intent.CodeNotHappened, intent.CodeOverBudget,
}

func (m *Meter) addOutcomes(tool string) {
	m.outcomes.WithLabelValues(tool, string(intent.Succeeded), "")
	m.outcomes.WithLabelValues(tool, string(intent.Duplicate), "")
	for _, code := range failureCodes {
		m.outcomes.WithLabelValues(tool, string(intent.Failed), string(code))
	}
}

// Ended counts an intent that has become final. Only a failure has a code.
func (m *Meter) Ended(tool string, state intent.State, code intent.Code) {
	if m.tool(tool) == nil {
		tool = otherTool
	}
	m.outcomes.WithLabelValues(tool, string(state), string(code)).Inc()
}
