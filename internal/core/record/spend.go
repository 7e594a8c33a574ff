package record

import (
	"encoding/json"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/semelhq/semel/dedupe"
	"github.com/semelhq/semel/intent"
)

// A Spend is what one intent takes from one account of a budget.
type Spend struct {
	Budget  string      `json:"budget"`
	Account dedupe.Mark `json:"account"`
	// Per is the account's name for people.
	Per string `json:"per,omitempty"`
	// Amount is a decimal that is not negative.
	Amount string        `json:"amount"`
	Window time.Duration `json:"window"`
}

// Spending is what an intent has to do with budgets.
type Spending struct {
	// Spends are those of its latest attempt. [Intent.HeldSpends] says whether they count.
	Spends []Spend `json:"spends,omitempty"`
	// GaveBack says that it has been dead or held since that attempt, so the next must fit the budgets again.
	GaveBack bool `json:"gave_back,omitempty"`
	// SpentAt is when its effect became known, and so the latest time at which that can have come.
	SpentAt time.Time `json:"spent_at,omitzero"`
	// MayExceed names the budgets that its owner has let it exceed.
	MayExceed []string `json:"may_exceed,omitempty"`
}

// A SpendChange says that a spend now counts, or no longer does.
type SpendChange struct {
	Spend
	Intent string
	// At is zero while the outcome is open. Such a spend is in every window.
	At       time.Time
	Released bool
}

// AccountMark names the account of a budget for a value of its `per`, which is nil if it has none.
func AccountMark(budget string, per any) dedupe.Mark { return dedupe.NewMark("account", budget, per) }

// Key is the [AccountKey] that loads what has been spent in the spend's window.
func (s Spend) Key() Key {
	return AccountKey.Of(string(s.Account[:]) + strconv.FormatInt(int64(s.Window), 10))
}

// Account is what an [AccountKey] names.
func (k Key) Account() (account dedupe.Mark, window time.Duration) {
	nanoseconds, _ := strconv.ParseInt(k.Name[len(account):], 10, 64) // [Spend.Key] wrote it.
	return dedupe.Mark([]byte(k.Name[:len(account)])), time.Duration(nanoseconds)
}

// HeldSpends lists the spends that count against their budgets. Like marks, they follow from the record alone.
func (it *Intent) HeldSpends() (held []SpendChange) {
	var at time.Time
	switch {
	case len(it.Spends) == 0:
		return nil
	case it.State.Final() && !it.SpentAt.IsZero():
		at = it.SpentAt
	case it.State.Final(), it.State == intent.Dead, it.State == intent.Held, it.State == intent.Ready && it.GaveBack:
		return nil
	}
	for _, spend := range it.Spends {
		held = append(held, SpendChange{Spend: spend, Intent: it.ID, At: at})
	}
	return held
}

// SpendChanges is the difference between the spends of two versions of an intent. before is nil for a new one.
func SpendChanges(before, after *Intent) (changes []SpendChange) {
	var old []SpendChange
	if before != nil {
		old = before.HeldSpends()
	}
	held := after.HeldSpends()
	for _, spend := range old {
		if !slices.ContainsFunc(held, spend.isSame) {
			spend.Released = true
			changes = append(changes, spend)
		}
	}
	for _, spend := range held {
		if !slices.ContainsFunc(old, spend.isSame) {
			changes = append(changes, spend)
		}
	}
	return changes
}

func (c SpendChange) isSame(other SpendChange) bool {
	return c.Account == other.Account && c.Amount == other.Amount && c.At.Equal(other.At)
}

// ParseAmount reads a JSON number of up to 100 digits, exactly.
func ParseAmount(n json.Number) (amount *big.Rat, ok bool) {
	if _, err := json.Marshal(n); err != nil || n == "" {
		return nil, false
	}
	text := plainSpelling(n)
	if len(text) > maxDigits || text != "0" && !plainNumber.MatchString(text) {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

// FormatAmount writes a sum of decimals with no needless zero.
func FormatAmount(amount *big.Rat) string {
	decimals, _ := amount.FloatPrec()
	return amount.FloatString(decimals)
}

// SetSpent puts in what an [AccountKey] has loaded.
func (s *Snapshot) SetSpent(key Key, spent *big.Rat) {
	if s.spent == nil {
		s.spent = map[Key]*big.Rat{}
	}
	s.spent[key] = spent
}

// Spent is what an [AccountKey] has loaded, as the steps so far have left it. The caller must not change it.
func (s *Snapshot) Spent(key Key) *big.Rat {
	if spent := s.spent[key]; spent != nil {
		return spent
	}
	return new(big.Rat)
}

// applySpends may ignore times. A step only ever changes spends that are open, or that it has just settled.
func (s *Snapshot) applySpends(changes []SpendChange) {
	for _, change := range changes {
		amount, _ := new(big.Rat).SetString(change.Amount) // [FormatAmount] wrote it.
		if change.Released {
			amount.Neg(amount)
		}
		for _, key := range s.accountKeys[change.Account] {
			s.SetSpent(key, new(big.Rat).Add(s.Spent(key), amount))
		}
	}
}

func (s *Snapshot) addAccountKey(key Key) {
	if s.accountKeys == nil {
		s.accountKeys = map[dedupe.Mark][]Key{}
	}
	if account, _ := key.Account(); !slices.Contains(s.accountKeys[account], key) {
		s.accountKeys[account] = append(s.accountKeys[account], key)
	}
}
