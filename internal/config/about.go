package config

import (
	"github.com/semelhq/semel/intent"
	"github.com/semelhq/semel/internal/core/record"
	"github.com/semelhq/semel/internal/driver/expr"
)

// maxAboutExpressions bounds the work that each admission does.
const maxAboutExpressions = 16

// readAbout reads the expressions that say whom or what a call concerns. One that cannot be worked out for a call gives nothing.
func readAbout(v value) func(intent.Call) []string {
	items := v.items()
	if len(items) > maxAboutExpressions {
		v.fail("has more than %d expressions; one that gives a list can stand for several", maxAboutExpressions)
	}
	var expressions []*expr.Expr
	for _, item := range items {
		if compiled := item.expression(admissionScope); compiled != nil {
			expressions = append(expressions, compiled)
		}
	}
	if len(expressions) == 0 {
		return nil
	}
	return func(call intent.Call) (texts []string) {
		for _, expression := range expressions {
			if value, _, err := expression.Eval(&expr.Vars{Call: call}); err == nil {
				texts = appendTexts(texts, record.NumbersAsText(value))
			}
		}
		return texts
	}
}

// appendTexts adds a text, or those in a list. An object, a boolean and null name nobody.
func appendTexts(texts []string, value any) []string {
	switch value := value.(type) {
	case string:
		texts = append(texts, value)
	case []any:
		for _, item := range value {
			texts = appendTexts(texts, item)
		}
	}
	return texts
}
