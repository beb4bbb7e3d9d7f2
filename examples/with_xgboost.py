"""XGBoost; `xgboost.train` and `xgboost.cv` take the same callback."""

from sklearn.datasets import load_digits
from xgboost import XGBClassifier

from traineta.integrations.xgboost import ETA

images, labels = load_digits(return_X_y=True)
model = XGBClassifier(
    n_estimators=10_000, learning_rate=0.02, early_stopping_rounds=30, callbacks=[ETA()]
)
model.fit(images[:1400], labels[:1400], eval_set=[(images[1400:], labels[1400:])], verbose=False)
