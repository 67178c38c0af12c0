-- Safe: normal_bleu, normal_rouge_l, commonest_text, reference_same_text
SELECT normal_bleu, normal_rouge_l, commonest_text, reference_same_text FROM overlap_metrics WHERE run = $run;
