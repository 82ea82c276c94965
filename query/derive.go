package query

import "isotach/query/expr"

// deriveStage evaluates an expression cell by cell.
type deriveStage struct {
	text       string
	program    *expr.Bound
	operands   []stage
	conversion conversion
	// leading is the operand whose stored fields say which rows a table has.
	leading int
}

func (s *deriveStage) String() string  { return "derive " + s.text }
func (s *deriveStage) inputs() []stage { return s.operands }

func (s *deriveStage) cost(inputs cost) cost { return inputs }

func (s *deriveStage) prepare(j *job, want selection) (kernel, error) {
	k := &deriveKernel{s, make([]kernel, len(s.operands))}
	for i, operand := range s.operands {
		var err error
		if k.kernels[i], err = operand.prepare(j, want); err != nil {
			return nil, err
		}
	}
	return k, nil
}

type deriveKernel struct {
	*deriveStage
	kernels []kernel
}

func (k *deriveKernel) markStored(rows []bool) { k.kernels[k.leading].markStored(rows) }

func (k *deriveKernel) eval(w *worker, chunk int, dst []float32) error {
	n := len(dst)
	values := w.borrow(len(k.kernels) * n)
	for i, operand := range k.kernels {
		if err := w.eval(operand, chunk, values[i*n:][:n]); err != nil {
			return err
		}
	}
	operands := resize(&w.operands, len(k.kernels))
	for i := range operands {
		operands[i] = values[i*n:][:n]
	}
	k.program.Eval(&w.expression, operands, dst)
	k.conversion.apply(dst)
	return nil
}
