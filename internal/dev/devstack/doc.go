// Package devstack owns the private PostgreSQL and NATS servers behind
// `semel demo`, `semel dev` and the tests. They listen on loopback only, and
// none outlives the process that started it, however that process ends.
package devstack
