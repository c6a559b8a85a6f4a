% VQAR's rules (Huang et al., NeurIPS 2021).
% The knowledge base gives is_a/2, stored/3 and class/1. A scene gives object/1, label/2, attribute/2 and relation/3.

is_a(A, C) :- is_a(A, B), is_a(B, C).

% Every name that an object can have is a thing. Stated over the vocabulary, this leaves is_a certain.
is_a(A, thing) :- class(A).
is_a(B, thing) :- class(A), is_a(A, B).

triple('is a type of', A, B) :- is_a(A, B).
triple(R, A, V) :- stored(R, A, V).
triple(R, A, V) :- is_a(A, B), triple(R, B, V).

% is_a is transitive and triples are inherited, so one step from the label reaches everything.
name(O, A) :- label(O, A).
name(O, B) :- label(O, A), is_a(A, B).
known(O, R, V) :- label(O, A), triple(R, A, V).

% These may be empty.
stored(_, _, _) :- fail.
object(_) :- fail.
label(_, _) :- fail.
attribute(_, _) :- fail.
relation(_, _, _) :- fail.
