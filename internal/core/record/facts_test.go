package record

import (
	"encoding/json"
	"reflect"
	"strconv"
	"testing"
	"time"
)

// fill gives every exported field a value of its own, so that one which is added and not stored shows.
func fill(v reflect.Value, n *int) {
	*n++
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Date(2000+*n, 1, 1, 0, 0, 0, *n, time.UTC)))
	case v.Type() == reflect.TypeFor[json.Number]():
		v.SetString(strconv.Itoa(*n))
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value, n)
			}
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), n)
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		if v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		}
		for i := range v.Len() {
			fill(v.Index(i), n)
		}
	case v.Kind() == reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"name": "value"}))
	case v.CanFloat():
		v.SetFloat(float64(*n))
	case v.Kind() == reflect.String:
		v.SetString(string(rune('à' + *n)))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(*n))
	default:
		v.SetUint(uint64(*n))
	}
}

func TestFactsComeBackWholeFromTheirStoredForm(t *testing.T) {
	var full Facts
	fill(reflect.ValueOf(&full).Elem(), new(int))
	full.Attempts[0].Lost, full.Attempts[1].NotSent, full.Attempts[1].OnLookup = false, false, false
	for _, want := range []Facts{{}, full} {
		packed, err := want.Pack()
		if err != nil {
			t.Fatal(err)
		}
		var got Facts
		if err := got.Unpack(packed); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%v\n got %+v\nwant %+v", err, got, want)
		}
	}
}

func TestFactsThatAreCutShortAreRefused(t *testing.T) {
	var f Facts
	fill(reflect.ValueOf(&f.Attempts).Elem(), new(int))
	fill(reflect.ValueOf(&f.Marks).Elem(), new(int))
	for i := range f.Attempts { // Skews go in the JSON, and facts may rightly end where that would begin.
		f.Attempts[i].BeganSkew, f.Attempts[i].EndedSkew = 0, 0
	}
	packed, _ := f.Pack()
	for n := range len(packed) {
		if new(Facts).Unpack(packed[:n]) == nil {
			t.Errorf("the first %d of %d bytes were read as whole", n, len(packed))
		}
	}
}
